"""The systems that fewpad is compared with. Configs and model folders find them by their files' names."""
