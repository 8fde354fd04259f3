"""What only opens data that an earlier release stored. Nothing here makes new models or registries."""
