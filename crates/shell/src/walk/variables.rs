//! Assignments, and the variables that can make a reader run or write something.

use super::Walker;
use crate::arg::{Arg, unknown};
use crate::judgement::{Finding, Shown};
use crate::programs::is_for_installed_programs;
use crate::syntax::{AssignedValue, Assignment, Name, is_name};
use crate::word_list;

/// What may be put into a program's environment. Any other name may mean something to it.
const HARMLESS: &str = "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES CI NO_COLOR FORCE_COLOR CLICOLOR \
    CLICOLOR_FORCE COLORTERM LS_COLORS GREP_COLOR GREP_COLORS JQ_COLORS TIME_STYLE QUOTING_STYLE \
    BLOCK_SIZE BLOCKSIZE TIMEFORMAT MANWIDTH DEBUG VERBOSE RUST_LOG RUST_BACKTRACE \
    CARGO_TERM_COLOR NODE_ENV NODE_NO_WARNINGS PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE \
    PYTHONIOENCODING PYTHONUTF8 PIP_DISABLE_PIP_VERSION_CHECK GOOS GOARCH CGO_ENABLED \
    GO111MODULE GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT GIT_CONFIG_NOSYSTEM GIT_LITERAL_PATHSPECS \
    GIT_NO_REPLACE_OBJECTS GIT_AUTHOR_* GIT_COMMITTER_* GH_REPO GH_HOST GH_FORCE_TTY \
    GH_PROMPT_DISABLED GH_NO_UPDATE_NOTIFIER AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION \
    AWS_DEFAULT_OUTPUT AWS_ACCESS_KEY_ID CLOUDSDK_CORE_PROJECT DOCKER_CONTEXT COMPOSE_PROJECT_NAME \
    HOMEBREW_NO_* PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE PGSSLMODE PGCONNECT_TIMEOUT MYSQL_PWD \
    REDISCLI_AUTH DATABASE_URL *_TOKEN *_API_KEY *_ACCESS_KEY MSYS_NO_PATHCONV NO_PROXY no_proxy \
    RAILS_ENV RACK_ENV APP_ENV MIX_ENV GIT_LFS_SKIP_SMUDGE PGTZ PGAPPNAME DISPLAY \
    HTTP_PROXY http_proxy HTTPS_PROXY https_proxy ALL_PROXY all_proxy";

/// What the shell acts on itself, or what is often exported already, so that a bare assignment
/// reaches programs too.
const STEERING: &str = "PATH CDPATH FPATH MANPATH *_LIBRARY_PATH HOME PWD SHELL ENV ZDOTDIR TMPDIR \
    BASH* PS0 PS1 PS2 PS3 PS4 PROMPT_COMMAND GLOBIGNORE EXECIGNORE HIST* MAIL* POSIXLY_CORRECT \
    OPTIND RANDOM SRANDOM SECONDS LINENO UID EUID PPID GROUPS FUNCNAME PIPESTATUS DIRSTACK EPOCH* \
    LD_* DYLD_* GCONV_PATH LOCPATH XDG_* SSH_* LESS* MORE *PAGER *EDITOR VISUAL BROWSER *ASKPASS \
    SHELLOPTS MANOPT RUBYOPT PERL5* *_OPTIONS *_OPTS *_CONFIG_* *_HOME *_PROXY GIT_DIR GIT_CONFIG* \
    GIT_WORK_TREE GIT_INDEX_FILE GIT_EXEC_PATH GIT_SSH* GIT_TRACE* GIT_EXTERNAL_DIFF GIT_*_COMMAND \
    GOFLAGS GOROOT GOTOOLCHAIN GOENV NODE_PATH PYTHONPATH PYTHONHOME PIP_* RUBYLIB RUSTC* RUSTUP_* \
    CARGO* DOCKER_CONFIG DOCKER_HOST KUBECONFIG CLOUDSDK_* TF_* AWKPATH AWKLIBPATH GAWK_* GZIP \
    GREP BZIP BZIP2 XZ_* UNZIP ZIPINFO TAPE PSQLRC PGOPTIONS SSLKEYLOGFILE WGETRC *_proxy \
    npm_config_* pnpm_config_* yarn_* YARN_*";

/// What by custom holds a folder or an address, and so no flag.
const LOCATIONS: &str = "*_HOME *_DIR *_ROOT *_PATH *_URL *_URI *_ENDPOINT *_HOST *_PORT HOST PORT \
    USER NAMESPACE VIRTUAL_ENV CONDA_PREFIX GOPATH GOROOT GITHUB_WORKSPACE GITHUB_REPOSITORY";

pub(super) fn is_location(name: &str) -> bool {
    word_list::matches(LOCATIONS, name)
}

fn steers(name: &str, value: &str) -> bool {
    word_list::matches(STEERING, name) && !is_harmless(name, value)
}

impl Walker<'_> {
    /// A location is taken to be no flag wherever its value is not followed, so it must stay one.
    fn watch_location(&mut self, name: Name<'_>, value: &str) {
        self.spoils_location |= unknown::kind_of(value) == unknown::ANY && is_location(name.text);
    }

    fn check_not_constant(&mut self, name: Name<'_>) {
        if self.constants.iter().any(|it| it == name.text) {
            let reason = format!("`{}` is read-only, so it keeps its value", Shown(name.text));
            self.doubt(name.span, reason);
        }
    }

    /// An assignment that stands by itself.
    pub(super) fn assignment(&mut self, assignment: &Assignment<'_>) {
        let value = self.assigned_value(assignment);
        self.assign(assignment.name, &value);
        if let AssignedValue::Array(_) = assignment.value {
            self.has_arrays = true;
            self.scope.set(&elements_of(assignment.name.text), &value);
        }
    }

    /// What the variable holds afterwards. For an array, that is the kind of all its elements.
    pub(super) fn assigned_value(&mut self, assignment: &Assignment<'_>) -> String {
        let name = assignment.name.text;
        match &assignment.value {
            AssignedValue::Scalar(word) => {
                let value = self.expand_text(word).text;
                if assignment.append {
                    format!("{}{value}", self.value_of(name))
                } else {
                    value.into_owned()
                }
            }
            AssignedValue::Array(words) => {
                let elements = self.expand_all(words);
                if let Some(keyed) = elements.iter().find(|it| it.text.starts_with('[')) {
                    self.doubt(keyed.span, "an array subscript can run a command");
                }
                let kept = assignment.append.then(|| self.kind_of_elements(name));
                let added = unknown::kind_of_all(elements.iter().map(Arg::as_value));
                kept.map_or(added, |kept| unknown::wider(kept, added)).to_string()
            }
        }
    }

    /// The kind that covers every element of an array, or of `$@`.
    pub(super) fn kind_of_elements(&self, name: &str) -> char {
        if name == "PIPESTATUS" {
            return unknown::NUMBERS;
        }
        unknown::kind_of_all([self.value_of(name), self.value_of(&elements_of(name))])
    }

    /// Sets `$0`, `$1` and so on. Only their kind is kept, so `shift` changes nothing.
    pub(super) fn set_arguments(&mut self, arguments: &[Arg<'_>]) {
        let kind = unknown::kind_of_all(arguments.iter().map(Arg::as_value));
        // `$0` is a name even when none is given.
        self.scope.set("@", &unknown::wider(kind, unknown::NAMES).to_string());
    }

    pub(super) fn assign(&mut self, name: Name<'_>, value: &str) {
        if steers(name.text, value) {
            self.note(distrust(name));
        }
        if let Some(surveyor) = &mut self.surveyor {
            surveyor.assigned.insert(name.text.to_owned());
        }
        self.watch_location(name, value);
        self.check_not_constant(name);
        // Every command sets `$_`, so it stays unknown.
        if self.spend(value.len()) && name.text != "_" {
            self.scope.set(name.text, value);
        }
    }

    /// Assigns to the variable that `word` names, as `read` does.
    pub(super) fn assign_named(&mut self, word: &Arg<'_>, value: &str) {
        match word.known().filter(|text| is_name(text)) {
            Some(text) => self.assign(name_at(text, word), value),
            None => self.not_a_name(word),
        }
    }

    /// `export name=value`. Through a loop or a function it can reach any program of the command.
    pub(super) fn check_exported(&mut self, name: Name<'_>, value: &str) {
        if let Some(mut objection) = self.check_environment(name, value) {
            objection.span = self.script_word.or(objection.span);
            self.unknown_export.get_or_insert(objection);
        }
    }

    /// `name=value program`.
    pub(super) fn check_passed(&mut self, name: Name<'_>, value: &str) {
        self.check_not_constant(name);
        if let Some(objection) = self.check_environment(name, value) {
            self.unknown_variable = Some(objection);
        }
    }

    /// Holds a variable that is known to steer programs. For one that is merely unknown it returns
    /// the objection, which only a built-in rule needs: a declared read has the user's word for it.
    fn check_environment(&mut self, name: Name<'_>, value: &str) -> Option<Finding> {
        self.watch_location(name, value);
        if steers(name.text, value) {
            self.note(distrust(name));
        } else if is_harmless(name.text, value) {
            return None;
        }
        // By custom, lower-case names belong to scripts.
        name.text.contains(|c: char| c.is_ascii_uppercase()).then(|| distrust(name))
    }

    /// `NAME=value` as an operand of `env`.
    pub(super) fn pass_word(&mut self, word: &Arg<'_>) {
        match word.text.split_once('=') {
            Some((name, value)) if is_name(name) && !word.is_many() => {
                self.check_passed(name_at(name, word), value);
            }
            _ => self.not_a_name(word),
        }
    }

    pub(super) fn not_a_name(&mut self, word: &Arg<'_>) {
        let reason = format!("`{}` is not a plain variable name", Shown(&word.text));
        self.doubt(word.span, reason);
    }
}

fn distrust(name: Name<'_>) -> Finding {
    let reason = format!("`{}` can change what a program does", Shown(name.text));
    Finding::opaque(name.span, reason)
}

pub(super) fn name_at<'a>(text: &'a str, word: &Arg<'_>) -> Name<'a> {
    let span = word.span;
    Name { text, span }
}

/// The key under which the scope keeps an array's elements. `a=x` changes only the first of them.
pub(super) fn elements_of(name: &str) -> String {
    format!("{name}[@]")
}

fn is_harmless(name: &str, value: &str) -> bool {
    match name {
        _ if name.ends_with("PAGER") => matches!(value, "" | "cat"),
        "PATH" => value.split(':').all(|folder| {
            folder.chars().eq([unknown::SEARCH_PATH]) || is_for_installed_programs(folder)
        }),
        "GOWORK" => value == "off",
        // A path here would be a file to append to.
        _ if name.starts_with("GIT_TRACE") => matches!(value, "0" | "1" | "2" | "true"),
        "GIT_CONFIG_GLOBAL" | "GIT_CONFIG_SYSTEM" => value == "/dev/null",
        // The user's own files are trusted, though they can name a program to run.
        "KUBECONFIG" => value.strip_prefix(unknown::HOME).is_some_and(is_in_kube_folder),
        _ => word_list::matches(HARMLESS, name),
    }
}

fn is_in_kube_folder(path: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    path.strip_prefix("/.kube/").is_some_and(|file| file.chars().all(is_plain))
}
