// Brings what is on the screen into line with a view that was built afresh.

/** Changes only what differs, so that scrolling, selection and focus survive a refresh. */
export function patchChildren(old, fresh) {
  fresh.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) {
      old.append(node);
    } else if (present.nodeName !== node.nodeName || node.nodeType === Node.TEXT_NODE) {
      if (!present.isEqualNode(node)) present.replaceWith(node);
    } else if (!present.isEqualNode(node)) {
      for (const name of present.getAttributeNames()) {
        if (!node.hasAttribute(name)) present.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) present.setAttribute(name, value);
      const { value } = node;
      patchChildren(present, [...node.childNodes]);
      // Once a field was used, its attributes no longer decide what it shows.
      if (present.matches('input, select') && present.value !== value) present.value = value;
    }
  });
  while (old.childNodes.length > fresh.length) old.lastChild.remove();
}
