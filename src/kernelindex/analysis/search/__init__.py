"""`search`: from a query's words to the leaders that fit."""
