load_from:
  - python_module:
      module_name: reviewrank_dagster.definitions
      location_name: reviewrank
