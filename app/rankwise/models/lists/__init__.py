"""The list model, which ranks items for a user. docs/methods/lists.md gives the method."""
