"""Class means and scatter, and merging them."""
