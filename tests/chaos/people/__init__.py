"""What buyers, the shop and its operators do during a round."""
