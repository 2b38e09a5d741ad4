# Your own file. For the pipeline it must be in data/tables/, which DVC tracks.
kind: table
path: null
target: null         # a column, or its log(y), log10(y) or sqrt(y)
features: null       # a list of the same; null takes all eligible columns
exclude: []          # columns that are not features
drop_rows: []        # rows to exclude, by line or sheet row number
where: []            # conditions on the rows, such as Task=STANDARD
stack: []            # columns to melt into series and value
group: null          # a column whose equal values stay on one side of every split
time: null           # a column by which later rows are predicted from earlier ones
sd: null             # a column with each row's standard deviation
weights: null        # or a column of weights, 1/x or 1/x^2
test_fraction: null  # a quarter, up to 25,000 rows
read: {}             # see docs/reading-tables.md
