"""What runs the networks: ONNX sessions, pinned weights, threads, forks and FAISS."""
