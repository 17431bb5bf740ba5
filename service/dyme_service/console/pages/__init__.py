"""The console's routes: one module for each page, with the forms that the page posts."""
