name: Set up warpdiff
description: Puts warpdiff on PATH. Unless a release is named, this version is built with cargo once, and cached.

inputs:
  toolchains:
    description: >-
      true to run `warpdiff setup`, for `check` and every sim backend on a runner that has neither
      CUDA nor ROCm. The runner needs no conda.
    default: "false"
  release:
    description: A release's tag, such as v0.1.0. Its archive is downloaded, so the runner needs no Rust.
    default: ""
  repository:
    description: Where that release is, as OWNER/warpdiff. By default, this action's repository.
    default: ""

runs:
  using: composite
  steps:
    - if: inputs.release != ''
      shell: bash
      env:
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_REPOSITORY: ${{ inputs.repository || github.action_repository || github.repository }}
      run: exec "$GITHUB_ACTION_PATH/download.sh"

    - id: sources
      if: inputs.release == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        sum=$({
          getconf GNU_LIBC_VERSION
          find Cargo.* harness ci/toolchains.toml -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
        } | sha256sum)
        echo "sum=${sum:0:32}" >>"$GITHUB_OUTPUT"

    - id: cache
      if: inputs.release == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/warpdiff
        key: warpdiff-program-${{ runner.arch }}-${{ steps.sources.outputs.sum }}

    - if: inputs.release == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: >-
        cargo install --locked --path "$GITHUB_ACTION_PATH/../../harness/warpdiff"
        --root "$RUNNER_TEMP/warpdiff" --target-dir "$RUNNER_TEMP/warpdiff-target"

    # Saved now, since a job whose kernels fail would not save it at its end.
    - if: inputs.release == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/warpdiff
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - shell: bash
      run: echo "$RUNNER_TEMP/warpdiff/bin" >>"$GITHUB_PATH"

    - id: conda
      if: inputs.toolchains == 'true'
      shell: bash
      run: |
        [[ -n $(type -P micromamba mamba conda) ]] || echo "absent=true" >>"$GITHUB_OUTPUT"

    - if: steps.conda.outputs.absent == 'true'
      uses: mamba-org/setup-micromamba@v2
      with: { init-shell: none, generate-run-shell: false, post-cleanup: none }

    - if: inputs.toolchains == 'true'
      shell: bash
      run: |
        # Named by the variable, the install leaves no record in a self-hosted runner's home.
        tools=$RUNNER_TOOL_CACHE/warpdiff-toolchains
        WARPDIFF_TOOLCHAINS=$tools "$RUNNER_TEMP/warpdiff/bin/warpdiff" setup
        printf '%s\n' "WARPDIFF_TOOLCHAINS=$tools" "ROCM_PATH=$tools/rocm" "CUDA_PATH=$tools/cuda" \
          >>"$GITHUB_ENV"
