import os
import shutil

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)
