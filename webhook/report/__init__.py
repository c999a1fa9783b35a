"""`podfit report`: its figures, and the page and tables that show them."""
