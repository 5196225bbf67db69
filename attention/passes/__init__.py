from attention.passes import attention, cleaning, deliveries
