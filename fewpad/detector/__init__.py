"""A model on ONNX Runtime: it embeds a photo, matches its type, enrols a support set and scores a query."""
