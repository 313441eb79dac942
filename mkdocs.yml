site_name: Hushtally

theme:
  name: material
  font: false # No page fetches from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [assets/manual.css]

extra:
  polyfills: [assets/iframe-worker.js]

plugins:
  - offline # The built site can be read and searched without a server.
  - search:
      separator: '[\s\-_.,:()\[\]"`/=]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - tutorial.md
  - How to:
      - how-to/kinds.md
      - how-to/plan.md
      - how-to/embed.md
      - how-to/typescript.md
      - how-to/deploy.md
      - how-to/seal.md
      - how-to/publish.md
      - how-to/recover.md
      - how-to/dashboard.md
      - how-to/analyze.md
      - how-to/simulate.md
      - how-to/input-files.md
      - how-to/central.md
  - Reference:
      - reference/metrics.md
      - reference/commands.md
      - reference/variables.md
      - reference/api.md
      - reference/columns.md
      - reference/codes.md
      - reference/storage.md
      - specification.md
      - benchmarks.md
      - glossary.md
  - Explanation:
      - explanation/threat-model.md
      - explanation/client.md
      - explanation/results.md
      - explanation/trends.md
      - explanation/methods.md
      - explanation/proofs.md
      - explanation/central-proofs.md
      - explanation/architecture.md
