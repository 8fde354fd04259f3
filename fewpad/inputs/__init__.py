"""From an upload to pixels: stills, PDFs, clips and arrays. `fewpad.imaging.decode` chooses among them."""
