from .analysis.command import main

raise SystemExit(main())
