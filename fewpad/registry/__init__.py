"""The `Registry` facade, and the parts that register, vet, check and maintain. It decides nothing."""
