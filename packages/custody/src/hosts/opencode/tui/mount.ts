// Puts the views into the host's TUI.
import { createEffect, createSignal, mapArray, untrack } from "solid-js"
import { answerDialog } from "./answerDialog.ts"
import { makeBoard, type Request } from "./Board.ts"
import { addCommands } from "./commands.ts"
import type { Element, Tui } from "./host.ts"
import { joinHostShells } from "./hostShells.ts"
import { outputDialog } from "./outputDialog.ts"
import { screenDialog } from "./screenDialog.ts"
import { sidebar } from "./sidebar.ts"
import { strip } from "./strip.ts"
import { tonesOf } from "./tones.ts"
import type { Views } from "./Views.ts"
import { isRunning, labelOf, messageOf } from "./wording.ts"

const makeViews = (tui: Tui): Views => {
  const board = makeBoard(tui)
  const [seen, setSeen] = createSignal<ReadonlyArray<string>>([])
  // Without `untrack`, a change in anything that a dialog read as it was made would make it anew, and drop its input.
  const show = (make: () => Element): void => tui.ui.dialog.show(() => untrack(make))
  const views: Views = {
    tui,
    board,
    tones: tonesOf(tui),
    open: (row) => {
      if (!isRunning(row)) setSeen([...seen(), row.id])
      show(() => (row.pty && isRunning(row) ? screenDialog : outputDialog)(views, row))
    },
    answer: (request) => show(() => answerDialog(views, request)),
    leave: (row) => {
      const request = board.requestOf(row)
      if (request === undefined) tui.ui.dialog.clear()
      else views.answer(request)
    },
    isSeen: ({ id }) => seen().includes(id),
    isInHostViews: joinHostShells(tui, board),
    complain: (error) => tui.ui.toast.show({ message: messageOf(error), variant: "error" }),
  }
  return views
}

/** Calls the person to each new request. Its dialog is not opened, since it would take keys meant for the chat. */
const announceRequests = ({ tui, board }: Views): void => {
  const announce = (request: Request): void => {
    const message = `A terminal needs your answer: ${labelOf(request)}`
    tui.attention.notify({ message, sound: { name: "question" } }).catch(() => {})
    if (!board.requests().includes(request))
      tui.ui.toast.show({ message, variant: "warning", sessionID: request.owner })
  }
  createEffect(
    mapArray(
      () => board.allRequests().map(({ id }) => id),
      (id) =>
        board
          .allRequests()
          .filter((request) => request.id === id)
          .forEach(announce),
    ),
  )
}

export const mount = (tui: Tui): void => {
  const [views, setViews] = createSignal<Views | undefined>(undefined)
  const once = (make: (views: Views) => Element) => () => {
    const ready = views()
    return ready && untrack(() => make(ready))
  }
  // The `app` slot draws nothing here. It lasts as long as the plugin, and so owns the timers, listeners and commands.
  tui.ui.slot({
    append: "app",
    render: () => {
      const made = makeViews(tui)
      addCommands(made)
      announceRequests(made)
      setViews(made)
    },
  })
  tui.ui.slot({ append: "sidebar.content", render: () => once(sidebar) })
  tui.ui.slot({ append: "session.composer.top", render: (input) => once((views) => strip(views, input.sessionID)) })
}
