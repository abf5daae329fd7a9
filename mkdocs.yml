site_name: opspec
site_description: A specification of tensor operators that runs
site_url: !ENV OPSPEC_SITE
strict: true

nav:
  - Home: index.md
  - Look up an operator:  # the hook adds each one
      - Index: operators/index.md
  - Test a kernel:
      - fused.md
      - checking.md
      - cpp.md
      - frameworks.md
      - verdicts.md
      - ci.md
      - sweeps.md
      - own-rfcs.md
      - notebooks/catch-a-bug.py
  - Settle a review:
      - reviewing.md
      - explain.md
      - prove.md
      - notebooks/exact-answers.py
  - RFCs:  # the hook adds each one
      - Index: specs/README.md
  - Conformance:  # the hook adds each framework
      - Matrix: conformance/index.md
      - conformance/accuracy.md
      - conformance/comparisons.md
      - conformance/recording.md
  - Reference:
      - commands.md
      - python.md
      - kernels.md
      - clauses.md
      - report.md
      - vectors.md
      - benchmarks.md
      - measurements.md
      - examples.md
      - architecture.md
      - adding-an-operator.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [tools/mkdocs_hook.py]
watch: [specs]
exclude_docs: __pycache__/

theme:
  name: material
  font: false  # web fonts would come from an outside host
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features: [content.code.copy, content.tabs.link, navigation.footer, navigation.prune, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      toggle: {icon: material/weather-night, name: Switch to the dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      toggle: {icon: material/weather-sunny, name: Switch to the light theme}

extra_css:
  - assets/theme.css
  - assets/home.css
  - assets/clauses.css
  - assets/conformance.css
  - assets/operators.css
  - assets/notebook.css
extra_javascript:
  - {path: assets/cells.js, type: module}
  - {path: assets/copy.js, type: module}
  - {path: assets/faults.js, type: module}
  - {path: assets/matrix.js, type: module}
  - {path: assets/search.js, type: module}

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: {alternate_style: true}
  - toc:
      permalink: true
      toc_depth: 3  # a clause is a heading of level 4
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # GitHub's anchors

plugins:
  - search:
      separator: '[\s\-,:;()\[\]"/]+|\.(?=\s|$)'  # a dot inside a clause's ID does not split it
  - mkdocs-jupyter:
      include: [notebooks/*.py]
      ignore: ["*.md"]  # or it parses every page, to see whether that is a notebook
      execute: true
      allow_errors: false
      cache: false  # its key leaves out the code that a notebook imports
      no_prompt: true
      toc_depth: 3
