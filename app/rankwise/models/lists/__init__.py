"""The list model, which ranks items for a user. docs/lists.md gives the method."""
