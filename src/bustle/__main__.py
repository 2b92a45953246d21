from bustle.cli import main

raise SystemExit(main())
