# For the report, read in a browser.
font: sans-serif  # or serif
font_size: 10     # points
line_width: 1.8   # points
width: 8          # inches
height: 4.4       # inches
dpi: 160
grid: true
titles: true      # false leaves them out of the files, for a caption of your own
formats: [png]    # add svg or pdf; png is written in any case
