;;; related-test.el --- The related window, in the real mode -*- lexical-binding: t; no-byte-compile: t -*-

(require 'mode-fixture)
(require 'org-agent-related)

(defvar org-roam-directory)
(defvar org-roam-db-location)

(defun related-idle ()
  "Let the idle timer fire, and return the text of the window once all is answered."
  (funcall (timer--function org-agent-related--timer))
  (mode-until (not org-agent-related--asking))
  (with-current-buffer org-agent-related--buffer (buffer-string)))

(defun related-go (file text)
  (select-window (get-largest-window))
  (switch-to-buffer (mode-buffer file))
  (goto-char (point-min))
  (search-forward text))

(defun related-press (key &optional text)
  "Press KEY in the window, on the last line that has TEXT."
  (related-idle)
  (select-window (get-buffer-window org-agent-related--buffer))
  (when text (goto-char (point-max)) (search-backward text))
  (call-interactively (key-binding (kbd key))))

(defun related-files ()
  (mapcar (lambda (path) (cons path (mode-disk path))) (directory-files-recursively org-directory "\\.org\\'")))

(defun related-follow (file text)
  "Have Org open the link in FILE that has TEXT, and return the line that it leads to."
  (related-go file text)
  (save-window-excursion
    (org-open-at-point)
    (buffer-substring-no-properties (line-beginning-position) (line-end-position))))

(defconst related-tree
  '(("a.org" . "* Kiln care [0/1]\nSweep the shelves.\n** Vents\n* Taxes\n* Pin :crypt:\n** Canary\n")
    ("sub/b.org" . "* Monday\nWoke up.\nRead on kiln care at noon.\n* Shelves to sweep :private:\n")))

(ert-deftest related-follows-point-asks-only-for-news-and-leaves-nothing-behind ()
  (mode-with-tree related-tree
    (mode-start)
    (related-go "a.org" "Sweep")
    (let* ((window (selected-window))
           (hooks (lambda () (string-search "org-agent-related"
                                            (format "%S" (list org-agent-feed-outside-hook org-agent-link-state-hook
                                                               timer-idle-list timer-list)))))
           asked
           (note (lambda (method arguments &rest _) (when (eq method 'related) (push arguments asked)))))
      (advice-add 'org-agent-link-call :before note)
      (unwind-protect
          (progn
            (org-agent-related)
            (should (string-match-p "Mentions of it\n Monday\n.*\n   Read on kiln care at" (related-idle)))
            (should (eq window (selected-window)))
            (forward-char 2)
            (related-idle)
            (should (length= asked 1))
            ;; The answer about Taxes comes when point has gone on.
            (related-go "a.org" "Taxes")
            (org-agent-related--follow)
            (mode-until (length= asked 2))
            (related-go "a.org" "Vents")
            (mode-until (not org-agent-related--asking))
            (should (string-prefix-p "Kiln care" (with-current-buffer org-agent-related--buffer (buffer-string))))
            (should (string-prefix-p "Vents" (related-idle)))
            (with-current-buffer (mode-buffer "sub/b.org") (goto-char (point-max)) (insert "Open the vents.\n"))
            (should (string-search "Open the vents." (related-idle)))
            (related-go "a.org" "Canary")
            (should (string-search "encrypted" (related-idle)))
            (should-not (string-search "Canary" (format "%S" asked))))
        (advice-remove 'org-agent-link-call note))
      (related-go "a.org" "Sweep")
      (related-press "RET" "Read on")
      (should (and (eq window (selected-window)) (looking-at-p "Read on kiln")))
      (should (funcall hooks))
      (related-press "q")
      (should-not (funcall hooks))
      (org-agent-related)
      (delete-window (get-buffer-window org-agent-related--buffer))
      (related-idle)
      (should-not (funcall hooks))
      (org-agent-related)
      (org-agent-mode -1)
      (should-not (or org-agent-related--timer (get-buffer org-agent-related--buffer))))))

(ert-deftest related-each-key-is-one-plan-that-one-undo-takes-back ()
  (mode-with-tree related-tree
    (mode-start)
    (let ((before (related-files)))
      (cl-flet ((undo () (related-press "u") (should (equal (related-files) before)) (related-go "a.org" "shelves")))
        (related-go "a.org" "Sweep")
        (org-agent-related)
        (related-press "l" "Monday")
        (should (string-search "on [[file:../a.org::*Kiln care][kiln care]] at" (mode-disk "sub/b.org")))
        (should (string-search "Links to it\n Monday" (related-idle)))
        (should (equal (related-follow "sub/b.org" "[[file") "* Kiln care [0/1]"))
        (undo)
        (let ((org-id-link-to-org-use-id t))
          (related-press "i" "Shelves to sweep"))
        (should (string-match-p "shelves \\[\\[id:.*\\]\\[Shelves to sweep\\]\\]\\.\n" (mode-disk "a.org")))
        (should (equal (related-follow "a.org" "[[id") "* Shelves to sweep :private:"))
        (should (equal (mapcar (lambda (record) (plist-get record :private)) (org-agent-undo--recent 1 org-directory))
                       '(t)))
        (undo)
        (related-press "x")
        (should (string-search "Sweep the shelves.\n* Vents" (mode-disk "kiln-care.org")))
        (undo)))))

(ert-deftest related-links-and-notes-are-those-of-org-roam ()
  (skip-unless (and (< emacs-major-version 29) (require 'org-roam nil t)))
  (mode-with-tree '(("roam/20310101000000-kiln.org"
                     . ":PROPERTIES:\n:ID: k\n:ROAM_ALIASES: \"big oven\"\n:END:\n#+title: Kiln\n* Vents\nAir.\n")
                    ("roam/20310102000000-day.org" . ":PROPERTIES:\n:ID: d\n:END:\n#+title: Day\nThe big oven.\n"))
    (let ((org-roam-directory (mode-path "roam"))
          (org-roam-db-location (expand-file-name "../roam.db" org-directory)))
      (org-roam-db-autosync-mode 1)
      (unwind-protect
          (cl-flet ((sources (title)
                      (mapcar (lambda (link) (org-roam-node-title (org-roam-backlink-source-node link)))
                              (org-roam-backlinks-get (org-roam-node-from-title-or-alias title)))))
            (mode-start)
            (related-go "roam/20310101000000-kiln.org" "Air")
            (org-agent-related)
            (related-press "l" "The big oven")
            (should (equal (sources "Kiln") '("Day")))
            (related-press "x")
            (should (equal (sources "Vents") '("Kiln")))
            (related-press "u")
            (should-not (org-roam-node-from-title-or-alias "Vents")))
        (org-roam-db-autosync-mode -1)))))

;;; related-test.el ends here
