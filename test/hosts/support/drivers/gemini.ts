// What is particular to Gemini CLI: its settings, its screen, and `streamGenerateContent`.
import { join } from "node:path"
import { documented } from "./client.ts"

const offline = {
  model: { name: "gemini-2.5-pro" },
  security: { auth: { selectedType: "gemini-api-key" } },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
}

const [line, lineInCustody] = documented("Gemini CLI", "sh").map((text) => `${text} --yolo`)

export const gemini = {
  name: "Gemini CLI",
  line,
  lineInCustody,
  headless: `${line} -p Go </dev/null`,
  ready: "Type your message",
  // It can miss the Enter of `/quit`, while it works out its suggestions.
  quit: async (tui) => {
    await tui.press("Ctrl+D")
    await tui.shows("Ctrl+D again")
    await tui.press("Ctrl+D")
  },
  builtIn: (command) => ["run_shell_command", { command }],
  configure: ({ home, directory, url }) => ({
    files: {
      [join(home, ".gemini/settings.json")]: JSON.stringify(offline),
      [join(directory, ".gemini/settings.json")]: documented("Gemini CLI", "json")[0],
    },
    env: { GEMINI_API_KEY: "made-up", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true" },
  }),
  isTurn: ({ tools }) => tools?.length > 0,
  reply: (call) => {
    const name = call?.name === "run_shell_command" ? call.name : `mcp_custody_${call?.name}`
    const part = call ? { functionCall: { name, args: call.input } } : { text: "Done." }
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]
  },
  result: ({ contents }) => {
    const { output, error } = contents.at(-1).parts.find((part) => part.functionResponse).functionResponse.response
    return output ?? error
  },
}
