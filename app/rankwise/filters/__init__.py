"""The filter language: conditions in SQL's spelling, evaluated on columns in memory."""
