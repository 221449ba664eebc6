// What the person can do in the host's TUI without the plugin, and so must be able to do with it.
import { existsSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { custody, sharedHost } from "./support/Host.ts"
import { promptFor } from "./support/model.ts"
import { openTui } from "./support/Tui.ts"
import { allGone, eventually, pidsIn } from "./support/waiting.ts"

/** Waits until a file exists, for a minute at most. */
const gate = (file) => `timeout 60 sh -c 'until [ -e ${file} ]; do sleep 0.05; done'`

const openShells = async (tui) => {
  await tui.press("Down")
  await tui.shows("Subagents", "Shell")
  await tui.press("Right")
  await tui.shows("kill")
}

describe.each([
  ["without the plugin", []],
  ["with the plugin", [custody()]],
])("%s", (_, plugins) => {
  const host = sharedHost({ plugins })

  it("a command's output is live, and the command can be backgrounded, listed, read and stopped", async () => {
    const session = await host().session()
    const tui = await openTui(host(), session)
    const command = `echo $$ >pid; echo step-$((1)); ${gate("second")}; echo step-$((2)); ${gate("third")}; echo step-$((3)); sleep 60`
    await session.send(["shell", { command }])
    await tui.shows("step-1")
    writeFileSync(session.path("second"), "")
    await tui.shows("step-2")

    await tui.press("Ctrl+B")
    await tui.shows("Background", "Done.", "1 shell")
    expect(session.results).toEqual([expect.stringMatching(/moved to the background/)])

    await tui.lacks("step-2")
    await tui.click("Background")
    await tui.shows("step-2")

    await openShells(tui)
    await tui.press("Enter")
    writeFileSync(session.path("third"), "")
    await tui.shows("Shell output", "Running", "step-3")
    await tui.press("Escape")
    await tui.lacks("Shell output")

    await tui.press("Ctrl+D")
    await allGone(await pidsIn(session.path("pid"), 1))
    await tui.shows("No shell commands")
  })

  it("a finished command's output is in the transcript, and the person's own commands are listed and stopped", async () => {
    const session = await host().session()
    const call = session.call("shell", { command: `echo past-$((1)); ${gate("end")}` })
    await eventually(() => session.eventsOf("session.tool.progress").length > 0, "the call's progress")
    writeFileSync(session.path("end"), "")
    await call
    const tui = await openTui(host(), session)
    await tui.shows("past-1")

    await tui.type("!")
    await tui.shows("exit shell mode")
    await tui.type("echo $$ >own; echo own-$((1)); sleep 60\r")
    await tui.shows("own-1", "1 shell")
    await openShells(tui)
    await tui.press("Ctrl+D")
    await allGone(await pidsIn(session.path("own"), 1))
  })

  it("the same key moves a subagent to the background", async () => {
    const session = await host().session()
    const tui = await openTui(host(), session)
    const prompt = promptFor("child", [["shell", { command: `touch begun; ${gate("finish")}` }]])
    await session.send(["subagent", { agent: "general", description: "Errand", prompt }])
    await eventually(() => existsSync(session.path("begun")), "the subagent's command")
    await tui.shows("to move running work to the background")
    await tui.press("Ctrl+B")
    await tui.shows("Done.", "1 subagent")
    expect(session.results).toEqual([expect.stringMatching(/background/)])
    writeFileSync(session.path("finish"), "")
    await tui.lacks("1 subagent")
  })
})
