;;; project-test.el --- A proposed project in the review and in the backlog -*- lexical-binding: t; no-byte-compile: t -*-

(require 'sweep-fixture)

(defconst project-titles '("Order tiles for the kitchen" "Measure the kitchen window" "Paint the kitchen"))

(defun project-text (title)
  (concat mode-projects "* " title "\n"
          (mapconcat (lambda (each) (concat "** TODO " each "\n")) project-titles "")))

(defun project-skills () (mapcar (lambda (each) (plist-get each :skill)) (org-agent-proposals)))

(ert-deftest a-project-takes-its-entries-from-their-own-proposals-and-from-the-backlog ()
  (mode-with-tree nil
    (mode-start)
    (dolist (text (cons "Buy brake pads" project-titles))
      (mode-capture text)
      (mode-settle))
    (let ((inbox (mode-disk "inbox.org")))
      (should (string-search "New project “Kitchen” of 3 entries → projects.org" (mode-review)))
      (mode-press "C-u m")
      (goto-char (point-min))
      (mode-press "m a")
      (should (equal (mode-disk "projects.org") (project-text "Kitchen")))
      (should (equal (project-skills) '("inbox")))
      (mode-press "u")
      (should (equal (list (mode-disk "inbox.org") (mode-disk "projects.org")) (list inbox mode-projects)))
      (mode-until (length= (project-skills) 5))
      (dolist (proposal (org-agent-proposals)) (org-agent-proposals-remove (plist-get proposal :id)))
      (with-current-buffer (mode-buffer "inbox.org")
        (goto-char (point-max))
        (insert "* TODO Kitchen lamp\n")
        (save-buffer))
      (setq inbox (mode-disk "inbox.org"))
      (org-agent-file-inbox)
      (sweep-settle)
      (should-not (string-search "New project" (sweep-screen)))
      (sweep-press "s")
      (sweep-shows " p New project “Kitchen” in projects.org\n +with 3 more: “Measure")
      (cl-letf (((symbol-function 'read-string) (lambda (_ title) (concat title " work"))))
        (sweep-completing "projects.org" (sweep-press "p")))
      (should (equal (mode-disk "projects.org") (concat (project-text "Kitchen work") "** TODO Kitchen lamp\n")))
      (sweep-shows "That was all")
      (sweep-press "b")
      (sweep-shows "\\`2 of 5")
      (should (equal (list (mode-disk "inbox.org") (mode-disk "projects.org")) (list inbox mode-projects))))))

;;; project-test.el ends here
