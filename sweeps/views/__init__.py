"""The console's pages: one URL, one function and one template each."""
