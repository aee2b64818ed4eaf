//! A plan that builds up in memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{OpenPlan, Recorder};
use crate::action::{Action, ActionId, CallId, HeldCall};
use crate::format::ReadError;
use crate::history::{ActionMap, Found, History, Key, Version};
use crate::plan::{Header, Plan};
use crate::target::Target;
use crate::tree::Disk;

/// One plan for all conversations, kept in memory.
#[derive(Debug, Default)]
pub struct InMemory(Mutex<Option<Growing>>);

#[derive(Debug)]
struct Growing {
    plan: Plan,
    actions: ActionMap,
    calls: HashMap<String, Vec<Arc<HeldCall>>>,
    versions: RefCell<HashMap<Target, Version>>,
}

impl InMemory {
    /// Goes on from `plan`, in the place of whatever was recorded.
    pub fn set_plan(&self, plan: Plan) {
        let mut calls = HashMap::<_, Vec<_>>::new();
        for call in &plan.calls {
            call.client_id
                .iter()
                .for_each(|id| calls.entry(id.clone()).or_default().push(call.clone()));
        }
        let (actions, versions) = (plan.actions.iter().cloned().collect(), RefCell::default());
        *self.lock() = Some(Growing { actions, calls, plan, versions });
    }

    /// The plan so far, once a write has come.
    pub fn plan(&self) -> Option<Plan> {
        self.lock().as_ref().map(|growing| growing.plan.clone())
    }

    fn lock(&self) -> MutexGuard<'_, Option<Growing>> {
        // Only `append` changes the plan, and it cannot panic halfway.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recorder for InMemory {
    fn open(&self, root: &Path, _: &str) -> Result<Box<dyn OpenPlan + '_>, ReadError> {
        let mut guard = self.lock();
        guard.get_or_insert_with(|| Growing {
            plan: Plan::new(Header::new(Header::random_id(), root, &Disk)),
            actions: ActionMap::default(),
            calls: HashMap::new(),
            versions: RefCell::default(),
        });
        Ok(Box::new(Started(guard)))
    }

    fn peek(&self, _: &Path, _: &str) -> Result<Option<Box<dyn OpenPlan + '_>>, ReadError> {
        let guard = self.lock();
        Ok(guard.is_some().then(|| Box::new(Started(guard)) as _))
    }
}

/// The lock on a plan that exists.
struct Started<'a>(MutexGuard<'a, Option<Growing>>);

impl Started<'_> {
    fn growing(&self) -> &Growing {
        self.0.as_ref().expect("the plan was started")
    }
}

impl History for Started<'_> {
    fn find<'a>(&'a self, key: Key<'a>) -> Found<'a> {
        self.growing().actions.find(key)
    }

    fn recall(&self, file: &Target) -> Option<Version> {
        self.growing().versions.borrow().get(file).cloned()
    }

    fn remember(&self, file: &Target, version: &Version) {
        self.growing().versions.borrow_mut().insert(file.clone(), version.clone());
    }
}

impl OpenPlan for Started<'_> {
    fn root(&self) -> &Path {
        &self.growing().plan.header.project
    }

    fn last_ids(&self) -> (CallId, ActionId) {
        let plan = &self.growing().plan;
        (plan.calls.last().map_or(0, |call| call.id), plan.actions.last().map_or(0, |a| a.id))
    }

    fn call(&self, id: CallId) -> Result<Option<Arc<HeldCall>>, ReadError> {
        Ok(self.growing().plan.call(id).cloned())
    }

    fn calls_known_as(&self, client_id: &str) -> Result<Vec<Arc<HeldCall>>, ReadError> {
        Ok(self.growing().calls.get(client_id).cloned().unwrap_or_default())
    }

    fn follows_sealed(&self) -> bool {
        false
    }

    fn append(
        mut self: Box<Self>,
        call: HeldCall,
        actions: Vec<Arc<Action>>,
    ) -> Result<(), ReadError> {
        // Refuse now what could not be saved later.
        crate::format::write_call(&mut std::io::sink(), &call)?;
        let growing = self.0.as_mut().expect("the plan was started");
        let call = Arc::new(call);
        if let Some(client_id) = &call.client_id {
            growing.calls.entry(client_id.clone()).or_default().push(call.clone());
        }
        growing.plan.calls.push(call);
        growing.actions.extend(actions.iter().cloned());
        growing.plan.actions.extend(actions);
        Ok(())
    }
}
