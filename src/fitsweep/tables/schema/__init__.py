"""Column schema: assign a role to each column and encode the columns as model input."""
