const PNG_SCALE = 2;

function download(name: string, blob: Blob): void {
  const link = Object.assign(document.createElement('a'), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function pngOf(svg: string): Promise<Blob> {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const [width, height] = [PNG_SCALE * image.width, PNG_SCALE * image.height];
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext('2d')!.drawImage(image, 0, 0, width, height);
  return canvas.convertToBlob();
}

export async function saveChart(title: string, format: 'svg' | 'png', svg: string): Promise<void> {
  const name = title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '-');
  download(`${name}.${format}`, format === 'svg' ? new Blob([svg], { type: 'image/svg+xml' }) : await pngOf(svg));
}
