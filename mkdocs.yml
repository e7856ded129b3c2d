site_name: riskset
theme:
  name: mkdocs
  highlightjs: false
exclude_docs: |
  __pycache__/
nav:
  - Home: index.md
  - Analysis:
      - estimands.md
      - cox.md
      - formulas.md
      - immortal-time.md
      - competing-risks.md
      - parametric.md
      - interval-censoring.md
      - penalised.md
      - forests.md
      - additive.md
      - boosting.md
      - stacking.md
      - auto.md
      - contributions.md
      - metrics.md
      - churn.md
      - command-line.md
      - data-files.md
      - model-files.md
  - Methods:
      - plugins.md
      - learners.md
      - building-blocks.md
      - validation.md
      - benchmarking.md
      - speed.md
      - peers.md
  - Reference:
      - api.md
      - architecture.md
      - changelog.md
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [framework, plugins, validation]
          options:
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
            docstring_section_style: list
            docstring_options:
              warnings: false
