"""The two tables of counts, and every metric that derives from them."""
