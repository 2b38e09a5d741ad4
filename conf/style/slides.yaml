# For a projector: 16:9, with text that reads from the back of the room.
font: sans-serif
font_size: 18
line_width: 3
width: 12
height: 6.75
dpi: 110
grid: true
titles: true
formats: [png, svg]
