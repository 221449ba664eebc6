import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, inject, it, onTestFinished } from "vitest"
import { alive } from "../support/machine.ts"
import { scratchProject } from "./support/drivers/project.ts"
import { promptFor, startModel } from "./support/model.ts"
import { pidsIn } from "./support/waiting.ts"

it("the docs' agent does its errand through a real provider, and leaves nothing", async () => {
  const [cwd, model] = [scratchProject(), await startModel()]
  onTestFinished(model.close)
  const command = "echo $$ >pid; echo up; exec sleep 60"
  const prompt = promptFor("docs", [["terminal_start", { command, wait: { text: "up" } }]])
  const env = { PATH: process.env.PATH, TMPDIR: cwd, API_URL: model.url, API_KEY: "none" }
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [join(inject("app"), "agent.ts"), prompt], {
    cwd,
    env,
  })
  expect([stdout, stderr]).toEqual(["Done.\n", expect.stringContaining(command)])
  const { messages, tools } = model.conversations.get("docs")
  expect(messages.at(-1).text).toMatch(/is running\. The text appeared\.\nNew output:\nup\n$/)
  expect(tools.map(({ strict }) => strict)).toEqual(Array(8).fill(false))
  expect((await pidsIn(join(cwd, "pid"), 1)).filter(alive)).toEqual([])
})
