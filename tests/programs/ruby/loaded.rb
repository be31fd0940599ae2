spin("<top (required)>", "Kernel#load", "<main>")
