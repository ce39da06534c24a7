// Gives out the view link, and replaces either link.
import { get, send, url } from "../api.js";
import { ask, tell } from "../dialog.js";
import { h } from "../dom.js";
import { connect } from "../events.js";
import { icon } from "../icons.js";
import { canEdit, state } from "../state.js";

const LINKS = {
  viewer: {
    name: "view link",
    power: "Whoever has this link can see where the tags are and have been, and acknowledge alerts.",
    loss: "Everyone who has the old one is locked out at once, and needs the new one.",
  },
  editor: {
    name: "editing link",
    power: "Whoever has this link can see and change everything. Keep it: this browser alone has it so far.",
    loss: "Every other browser and program that has the old one is locked out at once. The view link stays.",
  },
};

export function isLocal() {
  return ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
}

export function shareButton() {
  return h("button", { onclick: share }, icon("share"), "Share");
}

async function share() {
  if (location.pathname.startsWith("/api/hassio_ingress/")) {
    return tell("Share", h("p", "Home Assistant decides who gets in. On a phone, open rayfix in its app."));
  }
  if (!state.status.shared) {
    const advice = ["Only this computer can open the page. Start the server with ", h("code", "--listen 0.0.0.0:8000")];
    return tell("Share", h("p", advice, " to get a link for others."));
  }
  const roles = canEdit() ? Object.keys(LINKS) : [];
  const choices = roles.map((role) => [`Replace the ${LINKS[role].name}`]);
  await replace(roles[await ask("Share", await linkView("viewer"), choices, "Close")]);
}

async function replace(role) {
  const { name, loss } = LINKS[role];
  await ask(`Replace the ${name}?`, h("p", loss), [["Replace it", "danger"]]);
  await send("POST", "token", { role });
  connect();
  await tell(`The new ${name}`, await linkView(role));
}

async function linkView(role) {
  // The address by which this browser came works for others too, also through a proxy.
  const query = { role, page: isLocal() ? null : location.origin + location.pathname };
  const { link } = await get("link", query);
  return [
    h("p", LINKS[role].power),
    // A browser would show again the picture that it had at the same address.
    h("img.qr", { src: url("link.svg", { ...query, at: Date.now() }), alt: `QR code of the ${LINKS[role].name}` }),
    h("input", { value: link, readonly: true, "aria-label": "Link", onfocus: ({ target }) => target.select() }),
  ];
}
