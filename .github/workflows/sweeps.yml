# Every input of the small formats, with a machine for each group of operators.
name: Sweeps

on:
  workflow_dispatch:
    inputs:
      target:
        description: The build to sweep
        type: choice
        options: [spec_impl, torch, numpy]
  schedule:
    - cron: "17 3 * * 0"

permissions:
  contents: read

env:
  PIP_DISABLE_PIP_VERSION_CHECK: "1"
  TARGET: ${{ inputs.target || 'spec_impl' }}

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.12", cache: pip}
      - run: pip install -c constraints.txt .
      - id: plan
        run: |
          matrix=$(python -m spec_impl.sweep.matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  sweep:
    needs: plan
    name: ${{ matrix.selection }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      SELECTION: ${{ matrix.selection }}
      OMP_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.12", cache: pip}
      - run: pip install -c constraints.txt .
      - run: >
          opspec check $SELECTION --target "$TARGET" --exhaustive
          --json sweep.json --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: sweep-${{ strategy.job-index }}
          path: sweep.json
