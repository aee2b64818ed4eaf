//! Making held calls.

mod connection;
mod failure;
mod find;
mod transport;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use dryrun_plan::apply::{CallError, Tools};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Fingerprint, McpTool, Plan, Project};
use serde_json::Value;

use crate::launch::Launch;
use crate::variables::Variables;
use connection::Connection;
use find::Found;

/// The MCP servers of one apply.
///
/// A server is looked up and started when the apply is prepared, so no action of the plan has a
/// say in what is started. Dropping this ends them all. It blocks, and must not be used on a
/// thread of an async runtime.
pub struct Servers<'a> {
    project: &'a Project,
    variables: Variables,
    plan: Option<&'a Plan>,
    servers: RefCell<Vec<Server>>,
    routes: RefCell<Vec<Route>>,
}

struct Server {
    name: String,
    file: PathBuf,
    launch: Launch,
    /// A failure is kept too, so that a hundred calls do not wait for it a hundred times.
    connection: Result<Connection, String>,
}

/// Where the calls to one held tool go.
struct Route {
    held: McpTool,
    /// An index into `servers`.
    server: usize,
    tool: String,
}

impl<'a> Servers<'a> {
    /// The servers that the clients have in `project`. Nothing is read or started yet.
    pub fn new(project: &'a Project, variables: Variables) -> Self {
        let (servers, routes) = Default::default();
        Self { project, variables, plan: None, servers, routes }
    }

    /// Starts nothing from a settings file that an earlier apply of `plan` has written.
    #[must_use]
    pub fn for_plan(self, plan: &'a Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// The name of each server that is ready, with the file that it was found in.
    pub fn ready(&self) -> Vec<(String, PathBuf)> {
        let servers = self.servers.borrow();
        let ready = servers.iter().filter(|server| server.connection.is_ok());
        ready.map(|server| (server.name.clone(), server.file.clone())).collect()
    }

    fn route(&self, held: &McpTool) -> Result<Route, String> {
        let found = find::find(held, self.project, &self.variables).map_err(|it| it.to_string())?;
        if self.is_written_by_plan(&found.file) {
            return Err(format!("this plan itself wrote its server's {}", found.file.display()));
        }
        let server = self.start(&found);
        let servers = self.servers.borrow();
        let connection = (servers[server].connection.as_ref())
            .map_err(|why| format!("cannot reach the server `{}`: {why}", found.server))?;
        let tool = found.tool_among(connection.tools()).map_err(|it| it.to_string())?;
        Ok(Route { held: held.clone(), server, tool })
    }

    /// The index of the server, which is started unless it was before.
    fn start(&self, Found { server: name, file, launch, .. }: &Found) -> usize {
        let mut servers = self.servers.borrow_mut();
        servers.iter().position(|server| server.launch == *launch).unwrap_or_else(|| {
            let connection = Connection::open(launch, &self.variables);
            let (name, file, launch) = (name.clone(), file.clone(), launch.clone());
            servers.push(Server { name, file, launch, connection });
            servers.len() - 1
        })
    }

    fn is_written_by_plan(&self, file: &Path) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        let actions = self.plan.iter().flat_map(|plan| &plan.actions);
        actions.flat_map(|action| action.change.effects()).any(|effect| {
            effect.target.under(&self.project.root) == file
                && !effect.after.same_content(effect.before)
                && Fingerprint::take(&Disk, &file).is_ok_and(|now| now.same_content(effect.after))
        })
    }
}

impl Tools for Servers<'_> {
    fn prepare(&self, tool: &McpTool, input: &Value) -> Result<(), String> {
        if !input.is_object() && !input.is_null() {
            return Err("its arguments are not an object".into());
        }
        if !self.routes.borrow().iter().any(|route| route.held == *tool) {
            let route = self.route(tool)?;
            self.routes.borrow_mut().push(route);
        }
        Ok(())
    }

    fn call(&self, tool: &McpTool, input: &Value) -> Result<String, CallError> {
        let (routes, mut servers) = (self.routes.borrow(), self.servers.borrow_mut());
        let route = routes.iter().find(|route| route.held == *tool);
        let route = route.ok_or_else(|| CallError::Failed("the call was not prepared".into()))?;
        match &mut servers[route.server].connection {
            Ok(connection) => connection.call(&route.tool, input),
            Err(why) => Err(CallError::Failed(why.clone())),
        }
    }
}
