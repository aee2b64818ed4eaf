//! The options that `DryRunHooks::client` refuses. The client is not started.

use agent_dryrun::{Builder, Policy};
use claude_agent_sdk_rs::ClaudeAgentOptions;

use crate::Project;

fn refusal(builder: Builder, flag: &str, variables: &[(&str, &str)]) -> Option<String> {
    let options = ClaudeAgentOptions {
        cli_path: Some("no-such-claude".into()),
        extra_args: [(flag.into(), None)].into(),
        env: variables.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect(),
        ..ClaudeAgentOptions::default()
    };
    builder.build().client(options).err().map(|error| error.to_string())
}

#[test]
fn options_that_switch_hooks_off_need_the_dry_run_off() {
    let builder = || Project::new().builder();
    assert_eq!(refusal(builder(), "verbose", &[]), None);
    assert!(refusal(builder(), "bare", &[]).unwrap().contains("hooks off"));
    assert!(refusal(builder(), "verbose", &[("CLAUDE_CODE_SIMPLE", "1")]).is_some());
    assert_eq!(refusal(builder(), "bare", &[("AGENT_DRY_RUN", "off")]), None);
}

#[test]
fn a_rehearsal_does_not_drop_a_policy_in_silence() {
    let builder = Project::new().builder().policy(Policy::default()).rehearse_with("dryrun");
    assert!(refusal(builder, "verbose", &[]).unwrap().contains("takes no `policy`"));
}
