site_name: automed
strict: true
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false  # Nothing loads from another host.
  features: [navigation.sections, content.code.copy]

markdown_extensions: [tables, pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}  # tests/test_public_api.py checks them.
            force_inspection: true  # The keywords of search and finetune are made at import.
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_signature: false
            filters: ["!^_", "!^set_.*_request$"]

nav:
  - index.md
  - Start:
      - start/install.md
      - start/spreadsheet.md
      - start/images.md
      - start/notebook.md
  - How to:
      - how-to/tables.md
      - how-to/measurements.md
      - how-to/survival.md
      - how-to/scans.md
      - how-to/networks.md
      - how-to/cohorts.md
      - how-to/compare.md
      - how-to/manuscript.md
      - how-to/share.md
      - how-to/reading-page.md
      - how-to/running.md
      - how-to/papers.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/table-files.md
      - reference/image-files.md
      - reference/features.md
      - reference/search-spaces.md
      - reference/results.md
  - Methods:
      - methods/validation.md
      - methods/audit.md
      - methods/outcomes.md
      - methods/comparisons.md
      - methods/report.md
      - methods/networks.md
      - methods/head-shape.md
      - methods/references.md
  - More:
      - glossary.md
      - benchmarks.md
      - architecture.md
