//! Runs a prompt under Claude Code as a dry run, and lists what it would have done.
//!
//! ```sh
//! AGENT_MCP_WRITE_TOOLS=mcp__db__refresh cargo run --features claude-agent-sdk \
//!     --example claude_agent_sdk -- "Tidy the docs" [--rehearse]
//! ```

use std::error::Error;
use std::sync::{Arc, Mutex};

use agent_dryrun::DryRunHooks;
use claude_agent_sdk_rs::{ClaudeAgentOptions, PermissionMode, SettingSource};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let prompt = arguments.next().ok_or("usage: claude_agent_sdk PROMPT [--rehearse]")?;

    let previews = Arc::new(Mutex::new(Vec::new()));
    let list = previews.clone();
    let mut hooks = DryRunHooks::builder().automatic_plans().on_dry_run(move |tool, _, preview| {
        let diff = preview.diff().unwrap_or_default();
        list.lock().unwrap().push(format!("{tool}: {preview}\n{diff}"));
    });
    if arguments.any(|flag| flag == "--rehearse") {
        hooks = hooks.rehearse_with("dryrun");
    }
    let hooks = hooks.build();

    let options = ClaudeAgentOptions::builder()
        .permission_mode(PermissionMode::BypassPermissions)
        .setting_sources(vec![SettingSource::User, SettingSource::Project])
        .build();
    hooks.query(prompt, options).await?;

    print!("{}", previews.lock().unwrap().concat());
    if let Some(plan) = hooks.plan_path() {
        println!("Next: dryrun apply {}", plan.display());
    }
    Ok(())
}
