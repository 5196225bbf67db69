"""Changes to the product that only a chaos round loads. The full proof loads none of them."""
