site_name: topo-conformal
strict: true
theme:
  name: material
  font: false
validation:
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - choosing.md
  - guarantees.md
  - values.md
  - labels.md
  - lifting.md
  - backbones.md
  - hosts.md
  - files.md
  - evaluate.md
  - benchmarks.md
  - api.md
  - architecture.md
  - credits.md
