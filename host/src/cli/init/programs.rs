//! The agent programs that `init` looks for, and the entries that run them.

pub(super) struct Program {
    /// The executable's name, which is also its entry's id.
    pub name: &'static str,
    pub title: &'static str,
    /// The capability to try first: a read-only one, if it has one.
    pub capability: &'static str,
    /// As it goes into the file. Variables that are not set are listed too, so that `.env` can set them later.
    pub entry: &'static str,
}

/// Those on `PATH`. None is started: they may call home, or ask for a login.
pub(super) fn installed() -> Vec<&'static Program> {
    KNOWN.iter().filter(|program| which::which(program.name).is_ok()).collect()
}

static KNOWN: [Program; 6] = [
    Program {
        name: "claude",
        title: "Claude Code",
        capability: "agent.review",
        entry: r#"    {
      "id": "claude",
      "type": "command",
      "inheritEnv": ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL",
                     "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"],
      "limits": { "recommendedConcurrency": 1, "maxConcurrency": 1 },
      "capabilities": [
        {
          "name": "agent.review",
          "description": "Claude Code, with only the tools that read files",
          "command": ["claude", "--print", "--restricted", "--strict-mcp-config", "--tools", "Read,Glob,Grep"]
        },
        {
          "name": "agent.code",
          "description": "Claude Code, free to edit the files here",
          "command": ["claude", "--print", "--permission-mode", "acceptEdits"],
          "mutationClass": "write"
        }
      ]
    }"#,
    },
    Program {
        name: "codex",
        title: "Codex",
        capability: "agent.review",
        entry: r#"    {
      "id": "codex",
      "type": "command",
      "inheritEnv": ["CODEX_API_KEY", "CODEX_HOME", "OPENAI_API_KEY"],
      "limits": { "recommendedConcurrency": 1, "maxConcurrency": 1 },
      "capabilities": [
        {
          "name": "agent.review",
          "description": "Codex in its read-only sandbox",
          "command": ["codex", "exec", "--skip-git-repo-check", "--sandbox", "read-only", "-"]
        },
        {
          "name": "agent.code",
          "description": "Codex, free to edit the files here",
          "command": ["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "-"],
          "mutationClass": "write"
        }
      ]
    }"#,
    },
    Program {
        name: "gemini",
        title: "Gemini CLI",
        capability: "agent.code",
        entry: r#"    {
      "id": "gemini",
      "type": "acp",
      "command": ["gemini", "--acp"],
      "inheritEnv": ["GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS",
                     "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_PROJECT", "GOOGLE_GEMINI_BASE_URL",
                     "GOOGLE_GENAI_USE_VERTEXAI"],
      "capabilities": [{ "name": "agent.code", "description": "Gemini CLI", "mutationClass": "write" }]
    }"#,
    },
    Program {
        name: "opencode",
        title: "OpenCode",
        capability: "agent.code",
        entry: r#"    {
      "id": "opencode",
      "type": "acp",
      "command": ["opencode", "acp"],
      "inheritEnv": ["ANTHROPIC_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY",
                     "OPENROUTER_API_KEY", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION",
                     "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"],
      "capabilities": [{ "name": "agent.code", "description": "OpenCode", "mutationClass": "write" }]
    }"#,
    },
    Program {
        name: "claude-agent-acp",
        title: "Claude's ACP adapter",
        capability: "agent.code",
        entry: r#"    {
      "id": "claude-agent-acp",
      "type": "acp",
      "command": ["claude-agent-acp"],
      "inheritEnv": ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL",
                     "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"],
      "capabilities": [{ "name": "agent.code", "description": "Claude, over ACP", "mutationClass": "write" }]
    }"#,
    },
    Program {
        name: "codex-acp",
        title: "Codex's ACP adapter",
        capability: "agent.code",
        entry: r#"    {
      "id": "codex-acp",
      "type": "acp",
      "command": ["codex-acp"],
      "inheritEnv": ["CODEX_API_KEY", "CODEX_HOME", "DEFAULT_AUTH_REQUEST", "INITIAL_AGENT_MODE", "OPENAI_API_KEY"],
      "capabilities": [{ "name": "agent.code", "description": "Codex, over ACP", "mutationClass": "write" }]
    }"#,
    },
];
