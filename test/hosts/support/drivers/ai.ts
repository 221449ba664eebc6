import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { inject, onTestFinished } from "vitest"
import { promptFor, startModel } from "../model.ts"
import { scratchProject } from "./project.ts"

export const openAi = async () => {
  const [directory, model] = [scratchProject(), await startModel()]
  const child = spawn(process.execPath, [join(inject("app"), "chat.ts"), model.url], {
    cwd: directory,
    env: { PATH: process.env.PATH, TMPDIR: directory },
    stdio: ["pipe", "pipe", "inherit"],
  })
  const [exited, lines] = [once(child, "exit"), createInterface({ input: child.stdout })]
  child.stdin.on("error", () => {})
  onTestFinished(async () => {
    child.stdin.end()
    await exited
    model.close()
  })
  const send = (prompt) => void child.stdin.write(`${JSON.stringify(prompt)}\n`)
  const begin = async (tool, input = {}) => send(promptFor("chat", [[tool, input]]))
  return {
    directory,
    begin,
    call: async (tool, input) => {
      await Promise.all([once(lines, "line"), begin(tool, input)])
      return model.conversations.get("chat").messages.findLast(({ role }) => role === "tool").text
    },
    cancel: () => (send(null), once(lines, "line")),
    kill: () => (child.kill("SIGKILL"), exited),
  }
}
