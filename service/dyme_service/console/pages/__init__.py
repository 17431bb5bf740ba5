"""One module a page, with the forms that the page sends."""
