"""What is wrong with a dataset, and how to mend it. docs/troubleshooting.md describes each finding."""
