// What three errands cost a model in each host: its calls, and the bytes of their results.
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { need } from "../support/machine.ts"
import { ownHosts } from "./support/drivers/all.ts"
import { openMcp } from "./support/drivers/mcp.ts"
import { idIn } from "./support/waiting.ts"

describe.each([...ownHosts, ["MCP", () => openMcp()]])("in %s", (_, open) => {
  const errand = async () => {
    const { directory, call } = await open()
    const results = []
    return {
      directory,
      call: async (tool, input) => (results.push(await call(tool, input)), results.at(-1)),
      expectCost: ({ calls, bytes }) => {
        expect(results).toHaveLength(calls)
        expect(Buffer.byteLength(results.join(""))).toBeLessThan(bytes)
      },
    }
  }

  it("define a function in a REPL, and get a slow answer", async (context) => {
    need(context, "python3")
    const { call, expectCost } = await errand()
    const [id, wait] = ["py", { prompt: true }]
    await call("terminal_start", { command: "python3 -q", name: id, pty: true, wait })
    const text = "def slow(n):\n\timport time; time.sleep(2)\n\treturn n * 7\n\n"
    expect(await call("terminal_write", { id, text })).toContain("It waits for input")
    expect(await call("terminal_write", { id, text: "print('result', slow(6))\n", wait: { text: "result" } })).toMatch(
      /\nresult/,
    )
    expect(await call("terminal_write", { id, keys: ["Ctrl+D"], wait: {} })).toContain("exited with code 0")
    expectCost({ calls: 4, bytes: 500 })
  })

  it("write a Makefile in a live shell, and wait for a slow command", async () => {
    const { directory, call, expectCost } = await errand()
    const id = "sh"
    await call("terminal_start", { command: "PS1='$ ' exec bash --norc", name: id, pty: true, wait: { prompt: true } })
    const rules = "all:\n\ttouch Größe.txt\n"
    expect(await call("terminal_write", { id, text: `cat >Makefile <<'EOF'\n${rules}EOF\n` })).toContain(
      "It waits for input",
    )
    expect(readFileSync(join(directory, "Makefile"), "utf8")).toBe(rules)
    const text = "sleep 1; tail -n 1 Makefile | sh; ls G*; echo DONE\n"
    expect(await call("terminal_write", { id, text, wait: { text: "DONE" } })).toContain("\nGröße.txt\nDONE")
    await call("terminal_stop", { id })
    expectCost({ calls: 4, bytes: 500 })
  })

  it("find the one failure in 380 KB of a test run", async () => {
    const { directory, call, expectCost } = await errand()
    const lines = Array.from(
      { length: 8000 },
      (_, n) => `tests/test_module${n}.py::test_case_${n} ${n === 4321 ? "FAILED" : "PASSED"}`,
    )
    writeFileSync(join(directory, "run.log"), `${lines.join("\n")}\n1 failed\n`)
    const run = await call("shell", { command: "cat run.log; exit 1" })
    expect(run).toMatch(/\n1 failed\n[^]*code 1/)
    expect(await call("terminal_read", { id: idIn(run), search: "FAILED|error" })).toContain(`\n4322: ${lines[4321]}\n`)
    expectCost({ calls: 2, bytes: 4700 })
  })
})
