// What is particular to Codex: its config, its screen, and the Responses API.
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { documented } from "./client.ts"

const [line, lineInCustody] = documented("Codex", "sh")

const config = (model, { directory, url }) => `
${model ? `model = "${model}"` : ""}
model_provider = "scripted"
model_providers.scripted = { name = "Scripted", base_url = "${url}/v1", env_key = "MODEL_KEY", wire_api = "responses" }
check_for_update_on_startup = false
features = { daemon_updates = false, plugins = false }
analytics.enabled = false
feedback.enabled = false
projects."${directory}".trust_level = "trusted"

${documented("Codex", "toml")[0]}
default_tools_approval_mode = "approve"
`

const codexWith = (name, model, itemFor) => ({
  name,
  line,
  // Its sandbox has a PID namespace, which would end a command's children by itself.
  lineInCustody: `${lineInCustody} --sandbox danger-full-access`,
  headless: "codex exec --skip-git-repo-check Go </dev/null",
  ready: "Ask Codex",
  quit: (tui) => tui.press("Ctrl+D"),
  builtIn: (cmd) => ["exec_command", { cmd }],
  configure: (place) => ({
    files: { [join(place.home, ".codex/config.toml")]: config(model, place) },
    env: { MODEL_KEY: "made-up" },
  }),
  // It asks for a conversation's title in a format.
  isTurn: ({ input, text }) => input !== undefined && text?.format === undefined,
  reply: (call) => {
    const response = { id: randomUUID() }
    const item = call
      ? { call_id: response.id, ...itemFor(call, call.name === "exec_command" ? undefined : "mcp__custody") }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] }
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ]
  },
  result: ({ input }) => {
    const { output } = input.findLast((item) => item.output !== undefined)
    return typeof output === "string" ? output : output.map(({ text }) => text).join("\n")
  },
})

/** Its default model calls tools from JavaScript. */
export const codex = codexWith("Codex", undefined, ({ name, input }, namespace) => ({
  type: "custom_tool_call",
  name: "exec",
  input: `text(await tools.${namespace ? `${namespace}__` : ""}${name}(${JSON.stringify(input)}))`,
}))

export const codexWithFunctions = codexWith("Codex with function calls", "scripted", ({ name, input }, namespace) => ({
  type: "function_call",
  namespace,
  name,
  arguments: JSON.stringify(input),
}))
