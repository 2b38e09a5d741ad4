# For print: as wide as a page of text, with vector copies.
font: serif
font_size: 8
line_width: 1.2
width: 6.5
height: 3.5
dpi: 200
grid: false
titles: false  # a paper has captions
formats: [png, pdf]
