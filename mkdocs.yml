site_name: fewpad
site_description: Few-shot presentation attack detection for ID cards
theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from another host
nav:
  - Quickstart: index.md
  - How to:
      - From four photos to a calibrated country: from-four-photos.md
      - From a customer's phone to a verdict: capture.md
  - Use:
      - Support sets: registering.md
      - Checking: checking.md
      - Inputs: inputs.md
      - How a verdict is decided: decisions.md
      - Composites: composites.md
      - Explanations: explanations.md
      - Thresholds: thresholds.md
      - Cases: cases.md
      - Maintenance: maintenance.md
      - The service and its page: service.md
      - Deployment: deployment.md
      - Many hosts: postgresql.md
  - Train and compare:
      - Tutorial: tutorial.md
      - Models: models.md
      - Training: training.md
      - Benchmarks: benchmarks.md
  - Evidence:
      - Accuracy: accuracy.md
      - Speed and scale: performance.md
      - Limits: limits.md
  - Reference:
      - API: api.md
      - Glossary: glossary.md
      - File formats: formats.md
      - Architecture: architecture.md
exclude_docs: "*.py"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {inherited_members: true, show_root_heading: true, show_source: false, show_bases: false, heading_level: 3, members_order: source, extensions: [docs/registry_methods.py]}
validation:
  anchors: warn
