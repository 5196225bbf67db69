from attention.passes import attention, cleaning, deliveries

__all__ = ["attention", "cleaning", "deliveries"]
