name: dryrun
description: Let an agent plan in one job, and apply what was approved in another

inputs:
  run:
    description: To plan, the agent's command, such as `claude -p "Tidy up"`. It is rehearsed.
  digest:
    description: To apply, the planning job's `digest`
  name:
    description: A name for the plan, if a workflow has several
    default: dryrun
  pull-request:
    description: The number of the pull request or issue that gets the plan as a comment
    default: ${{ github.event.pull_request.number }}
  token:
    description: The token for that comment. The agent does not get it.
    default: ${{ github.token }}

outputs:
  digest:
    description: What ties the apply to this plan. It is empty if the agent changed nothing.
    value: ${{ steps.plan.outputs.digest }}

runs:
  using: composite
  steps:
    - name: Install dryrun
      shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/packages/action/run" install
    - name: Plan
      id: plan
      if: inputs.digest == ''
      shell: bash
      env:
        DRYRUN_NAME: ${{ inputs.name }}
        DRYRUN_COMMAND: ${{ inputs.run }}
      run: bash "$GITHUB_ACTION_PATH/packages/action/run" plan
    - name: Fetch the plan
      if: inputs.digest != ''
      uses: actions/download-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/${{ inputs.name }}
    - name: Apply
      id: apply
      if: inputs.digest != ''
      shell: bash
      env:
        DRYRUN_NAME: ${{ inputs.name }}
        DRYRUN_DIGEST: ${{ inputs.digest }}
      run: bash "$GITHUB_ACTION_PATH/packages/action/run" apply
    # After a failure too, so that a rerun repeats no command.
    - name: Store the plan
      if: always() && (steps.plan.outputs.digest != '' || steps.apply.outcome != 'skipped')
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/${{ inputs.name }}
        overwrite: true
    - name: Comment
      if: steps.plan.outputs.digest != '' && inputs.pull-request != ''
      shell: bash
      env:
        DRYRUN_NAME: ${{ inputs.name }}
        NUMBER: ${{ inputs.pull-request }}
        TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/packages/action/run" comment
