// Drives a real MCP client as its user does: from a shell on a terminal, with the lines in docs/clients.md.
import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { networkInterfaces } from "node:os"
import { dirname, join } from "node:path"
import { json } from "node:stream/consumers"
import { inject, onTestFinished } from "vitest"
import { alive, lacking, root } from "../../../support/machine.ts"
import { processes } from "../../../support/processes.ts"
import { scratchRuntimeFolder } from "../runtime.ts"
import { startTui } from "../Tui.ts"
import { eventually } from "../waiting.ts"
import { scratchProject } from "./project.ts"

/** The text of each fenced block of a language, in the docs' section on a client. */
export const documented = (heading, language) => {
  const sections = readFileSync(join(root, "docs/clients.md"), "utf8").split(/^## /m)
  const section = sections.find((text) => text.startsWith(`${heading}\n`))
  return [...section.matchAll(/^```(\w+)\n([^]*?)\n```$/gm)].flatMap(([, kind, text]) =>
    kind === language ? [text] : [],
  )
}

/** A model that leaves each request waiting, until the test says what it answers. */
const startModel = async (client) => {
  const waiting = []
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}))
    const answer = (call) => {
      const events = client.reply(call).map((event) => `data: ${JSON.stringify(event)}\n\n`)
      response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""))
    }
    if (client.isTurn(body)) waiting.push({ body, answer })
    else response.writeHead(404).end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => {
    server.closeAllConnections()
    server.close()
  })
  return { url: `http://127.0.0.1:${server.address().port}`, waiting }
}

const isOffline = () => process.platform === "linux" && Object.keys(networkInterfaces()).join() === "lo"

const descendants = (pid, all = processes()) =>
  all.filter(({ ppid }) => ppid === pid).flatMap((child) => [child, ...descendants(child.pid, all)])

const killIfThere = ({ pid }) => {
  try {
    process.kill(pid, "SIGKILL")
  } catch (error) {
    if (error.code !== "ESRCH") throw error
  }
}

/** Sets a client up for a new user who has these variables. `open` types a command line into a new window of theirs. */
export const setUp = async (context, client, variables = {}) => {
  if (!isOffline()) lacking(context, "a real client runs only in a network namespace that has nothing but loopback")
  const [home, directory, runtime] = [scratchProject(), scratchProject(), scratchRuntimeFolder()]
  const model = await startModel(client)
  const { files, env } = client.configure({ home, directory, url: model.url })
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text)
  }
  const bins = [inject("installed"), join(root, "test/hosts/clients")].map((one) => join(one, "node_modules/.bin"))
  const user = {
    PATH: [home, ...bins, dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    HOME: home,
    TMPDIR: runtime,
    XDG_RUNTIME_DIR: runtime,
    SHELL: "/bin/bash",
    TERM: "xterm-256color",
    LANG: "C.UTF-8",
    PS1: "shell> ",
  }
  const shells = []

  /** All that the windows have started, told by the home that it inherits. */
  const running = () => processes().filter(({ pid, line }) => line.includes(` HOME=${home} `) && !shells.includes(pid))

  const open = async (line) => {
    // The shell outlives the client, so the terminal's own clean-up cannot hide what the client leaves.
    const shell = { executable: "bash", args: ["--norc"], cwd: directory, env: { ...user, ...env, ...variables } }
    const tui = await startTui(shell)
    shells.push(tui.job.pid)
    onTestFinished(() =>
      eventually(() => {
        const left = running()
        left.forEach(killIfThere)
        return left.length === 0
      }, "the client's processes to end"),
    )
    await tui.shows("shell>")
    await tui.type(`${line}\r`)

    const asked = () => tui.until(() => model.waiting.length > 0, "a request to the model")
    const answer = async (call?) => {
      await asked()
      model.waiting.shift().answer(call)
    }
    return {
      tui,
      /** What runs below the window's shell, parents first. It includes the helpers, which have no environment. */
      below: () => descendants(tui.job.pid),
      /**
       * Types a prompt. Gemini CLI's key handler can be one drawing behind its screen, and ignores Enter while it sees no
       * text, so the full stop is drawn by itself. Without End, an Enter that follows text at once counts as pasted.
       */
      enter: async (text) => {
        await tui.shows(client.ready)
        await tui.type(text)
        await tui.shows(text)
        await tui.type(".")
        await tui.shows(`${text}.`)
        await tui.press("End", "Enter")
      },
      quit: async () => {
        const [started] = descendants(tui.job.pid)
        await tui.lacks(/esc to (interrupt|cancel)/)
        await client.quit(tui)
        await tui.until(() => !alive(started.pid), "the client to quit")
      },
      begin: (name, input = {}) => answer({ name, input }),
      /** The model calls a tool. Gives what it is then shown. */
      call: async (name, input = {}) => {
        await answer({ name, input })
        await asked()
        return client.result(model.waiting[0].body)
      },
      /** The model ends its turn. */
      finish: async () => {
        await answer()
        await tui.shows("Done.")
      },
    }
  }
  return { home, directory, runtime, running, open }
}
