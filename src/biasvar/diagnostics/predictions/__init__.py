"""The diagnosis of given predictions, without the model that made them."""
